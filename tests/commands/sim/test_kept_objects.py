"""`dectl sim` with a handler that uses a default boto3 client."""

from support.world import World

HANDLER = """
import boto3

s3 = boto3.client("s3")

def init(ctx):
    # Before anything is sent.
    assert s3.meta.endpoint_url.startswith("http://127.0.0.1:"), s3.meta.endpoint_url
    s3.put_object(Bucket="photos", Key="started")

def handler(ctx, event):
    before = s3.get_object(Bucket="photos", Key="notes")["Body"].read()
    now = s3.get_object(Bucket=event.bucket, Key=event.object_key)["Body"].read()
    s3.put_object(Bucket="photos", Key="notes", Body=before + now)
"""


def test_objects_last_from_one_command_to_the_next(monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "the-users-own")
    with World(http=True) as world:
        (world.root / "functions/thumbnailer/main.py").write_text(HANDLER)
        (world.root / "three").write_bytes(b"\xff\0\1")
        with world.document("pipelines/thumbnails.yaml") as pipeline:
            config = pipeline["manifest"]["function_deployments"][0]["config"]
            real = {"name": "AWS_ENDPOINT_URL_S3", "value": "https://storage.invalid"}
            config["environment_variables"].append(real)
        world.apply()

        def put(arguments):
            return world.dectl(f"sim put {arguments} --no-install --state ../cluster.db")

        put("photos/notes --text é")
        story = put("photos/in/a.jpg --file three").stdout
        assert "wrote photos/started (0 bytes)" in story
        assert "wrote photos/notes (5 bytes)" in story
        assert "wrote photos/notes (9 bytes)" in put("photos/in/b.jpg --size 4").stdout
        assert "cannot read" in put("photos/a --file missing").stderr
        assert "only one of" in put("photos/a --file three --text a").stderr
