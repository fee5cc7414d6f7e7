"""The thumbnails example with source tags, and a folder that one of its functions includes."""

from dectl.git import CommitTree, WorkingTree
from dectl.project import Project

SOURCE_TAG = "{{ source_tag }}"
INDEXER = "functions/indexer.yaml"
THUMBNAILER = "functions/thumbnailer.yaml"


def change(folder, file, **values):
    with folder.document(file) as document:
        document.update(values)


def use_source_tags(world):
    change(world, THUMBNAILER, image_tag=SOURCE_TAG)
    change(world, INDEXER, image_tag=SOURCE_TAG, build={"include": ["../shared"]})
    world.write("shared/words.py", "WORD = 'one'\n")
    return world


def desired_of(root, ref=None, environment=None):
    project = Project.open(CommitTree(root, ref) if ref else WorkingTree(root))
    return project.load(project.environment(environment, {})).or_raise().desired


def tags(root, ref=None, environment=None):
    desired = desired_of(root, ref, environment)
    return {each.name: desired.objects[each].document["image_tag"] for each in desired.builds}


def staged(root, name, ref=None):
    """The content and the run bit of each file that a builder would be given."""
    (build,) = (each for at, each in desired_of(root, ref).builds.items() if at.name == name)
    return {file.path: (file.content, file.is_executable) for file in build.files()}
