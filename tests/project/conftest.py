import pytest

from dectl.git import WorkingTree
from dectl.project import Project

CONFIG = "project: media\nenvironments:\n  local:\n    url: sim:local.db\n"

PIPELINE = """\
name: scans
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:east
namespace: dev
manifest:
  triggers:
    - name: uploads
      vrn: vast:dataengine:triggers:uploads
  function_deployments:
    - name: ocr
      function_vrn: vast:dataengine:functions:ocr
      resources: {timeout: 60}
      config: {log_level: INFO}
  links:
    - source: [uploads]
      destination: [ocr]
"""


@pytest.fixture
def pipeline():
    return PIPELINE


@pytest.fixture
def function():
    return "name: ocr\ncontainer_registry: hub\nartifact_source: acme/ocr\nimage_tag: v1\n"


@pytest.fixture
def project(tmp_path):
    """Open a project made of the given files; `more` is added to its one environment."""

    def write(files, more=""):
        for path, content in {"dectl.yaml": CONFIG + more, **files}.items():
            if content is not None:
                (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
                data = content if isinstance(content, bytes) else content.encode()
                (tmp_path / path).write_bytes(data)
        return Project.open(WorkingTree(tmp_path))

    return write


@pytest.fixture
def load(project):
    def load(files, more="", paths=(), **variables):
        opened = project(files, more)
        return opened.load(opened.environment(None, variables), paths)

    return load


@pytest.fixture
def documents(load):
    """The documents of a clean project, by address."""

    def documents(*args, **variables):
        loaded = load(*args, **variables)
        assert [found for found in loaded.diagnostics if found.severity != "note"] == []
        return {str(address): found.document for address, found in loaded.desired.objects.items()}

    return documents
