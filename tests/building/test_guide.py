"""The guide from code to production, with a real registry and crane."""

from support.guide import Reader
from support.registry import Registry, program


def test_code_to_production(pytestconfig):
    program("crane")
    with (
        Reader(update=pytestconfig.getoption("--update-transcripts")) as reader,
        Registry(reader.tenant.scratch) as registry,
    ):
        reader.aliases["127.0.0.1:5001"] = registry.host
        reader.follow("code-to-production")
        assert len(registry.tags("acme/hello")) == 2
        assert len(list(reader.home.glob("hello/.github/workflows/*.yml"))) == 5
