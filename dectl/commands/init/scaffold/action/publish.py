"""Keeps dectl's report in one pull request comment, or in one issue while there is drift."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

AUTHOR = "github-actions[bot]"
NO_DRIFT, DRIFT = 0, 2


def api(path: str, *options: str, sending: str | None = None) -> Any:
    command = ["gh", "api", f"repos/{os.environ['GITHUB_REPOSITORY']}/{path}", *options]
    done = subprocess.run(command, input=sending, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode:
        sys.exit(f"::error::GitHub refused {path}. Check the permissions of this job.")
    return json.loads(done.stdout)


def send(method: str, path: str, **fields: str) -> None:
    api(path, "--method", method, "--input", "-", sending=json.dumps(fields))


def find_ours(path: str, marker: str) -> Any:
    """Anyone can paste the marker, so the author counts too."""
    ours = (
        item
        for page in api(path, "--paginate", "--slurp")
        for item in page
        if (item["user"] or {}).get("login") == AUTHOR
        and (item["body"] or "").startswith(marker)
        and "pull_request" not in item
    )
    return next(ours, None)


def keep_comment(pull_request: str, marker: str, body: str) -> None:
    comments = f"issues/{pull_request}/comments"
    if comment := find_ours(f"{comments}?per_page=100", marker):
        send("PATCH", f"issues/comments/{comment['id']}", body=body)
    else:
        send("POST", comments, body=body)


def keep_issue(title: str, marker: str, body: str, code: int) -> None:
    if code not in (NO_DRIFT, DRIFT):
        return  # the check failed, which says nothing about the cluster
    if issue := find_ours("issues?state=open&per_page=100", marker):
        state = "open" if code == DRIFT else "closed"
        send("PATCH", f"issues/{issue['number']}", body=body, state=state)
    elif code == DRIFT:
        send("POST", "issues", title=title, body=body)


def main() -> None:
    where, key, code = os.environ["INPUT_PUBLISH"], os.environ["INPUT_KEY"], os.environ["EXIT_CODE"]
    # dectl's own marker cannot name the project when dectl.yaml is unreadable; the key always can.
    marker = f"<!-- dectl:{key} -->"
    report = re.sub(r"\A<!-- dectl:.*\n", "", Path(os.environ["REPORT"]).read_text("utf-8"))
    body = f"{marker}\n{report or f'dectl exited {code} without a report. See the log of the job.'}"
    if key and where == "comment" and os.environ["PULL_REQUEST"]:
        keep_comment(os.environ["PULL_REQUEST"], marker, body)
    elif key and where == "issue":
        keep_issue(f"Drift in {key.removeprefix('drift:')}", marker, body, int(code))
    else:
        sys.exit("::error::Set key, and set publish to issue or, in a pull request, to comment.")


if __name__ == "__main__":
    main()
