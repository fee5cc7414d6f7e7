"""A team renames, adopts, hands over and retires with commits and the commands that CI runs."""

import yaml
from support.world import World

PREFIXES = {"staging": "stg-", "prod": ""}


def settings(project, **lifecycle):
    environments = {
        name: {"url": "sim:cluster.db", "name_prefix": prefix, "vars": {"bucket": f"{prefix}scans"}}
        for name, prefix in PREFIXES.items()
    }
    return {"project": project, "environments": environments, **lifecycle}


def pipeline(name, function, trigger):
    deployment = {"name": "work", "function_vrn": f"vast:dataengine:functions:{function}"}
    return {
        "name": name,
        "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
        "namespace": "dev",
        "manifest": {
            "triggers": [{"name": "event", "vrn": f"vast:dataengine:triggers:{trigger}"}],
            "function_deployments": [deployment],
            "links": [{"source": ["event"], "destination": ["work"], "config": {"retries": 3}}],
        },
    }


def declare(world, folder, name, function, trigger):
    """A pipeline with a function and a trigger of its own, in one file."""
    image = {"container_registry": "sim", "artifact_source": "acme/work", "image_tag": "1"}
    source = {"type": "Element", "source_bucket": "{{ bucket }}", "events": ["ObjectCreated:*"]}
    documents = [{"name": function, **image}, {"name": trigger, **source}]
    documents.append(pipeline(name, function, trigger))
    world.write(f"{folder}/{name}.yaml", yaml.safe_dump_all(documents))


def ci(world, folder, environment):
    """The pull request's job, and then the merge's."""
    for command in ("plan --fail-on-blocked", "apply --yes"):
        run = world.dectl(f"{command} -C {folder} --env={environment} -o markdown")
        assert run.code == 0, run.output
    return run


def owners(world, environment):
    """By address, without the prefix, the project that owns each object of an environment."""
    world.settle()
    return {
        f"{kind}/{row['name'].removeprefix('stg-')}": next(
            (tag.split(":")[1].split("/")[0] for tag in row["tags"] or () if ".owner:" in tag), None
        )
        for kind in ("pipeline", "function", "trigger")
        for row in world.ui.rows(f"{kind}s")
        if row["name"].startswith("stg-") == (environment == "staging")
        if not row["name"].startswith("dectl-lease-")
    }


def test_two_environments_catch_up_at_different_times():
    with World(example=None) as world:
        world.write("media/dectl.yaml", settings("media"))
        declare(world, "media", "scans", "ocr", "new-scan")
        declare(world, "media", "billing", "biller", "new-bill")
        declare(world, "media", "old-report", "reporter", "new-report")
        world.commit()
        for environment, prefix in PREFIXES.items():
            ci(world, "media", environment)
            built = pipeline("legacy", f"{prefix}reporter", f"{prefix}new-report")
            world.ui.create(f"pipeline/{prefix}legacy", built)
        kept = ("pipeline/legacy", "pipeline/billing")
        guids = [world.ui.read(address)["guid"] for address in kept]
        prod_at_first = owners(world, "prod")

        world.remove("media/scans.yaml")
        declare(world, "media", "bills", "reader", "upload")
        moved = [
            {"from": "pipeline/scans", "to": "pipeline/bills"},
            {"from": "function/ocr", "to": "function/reader"},
            {"from": "trigger/new-scan", "to": "trigger/upload"},
        ]
        world.write("media/dectl.yaml", settings("media", moved=moved))
        world.commit("Rename a pipeline, a function and a trigger")
        ci(world, "media", "staging")

        world.remove("media/bills.yaml")
        declare(world, "media", "invoices", "reader", "upload")
        moved.append({"from": "pipeline/bills", "to": "pipeline/invoices"})
        world.remove("media/old-report.yaml")
        declare(world, "media", "legacy", "reporter", "new-report")
        (world.root / "finance").mkdir()
        world.git("mv", "media/billing.yaml", "finance")
        handed = ["pipeline/billing", "function/biller", "trigger/new-bill"]
        removed = ["pipeline/old-report", *({"object": each, "keep": True} for each in handed)]
        media = settings("media", moved=moved, adopt=["pipeline/legacy"], removed=removed)
        world.write("media/dectl.yaml", media)
        world.write("finance/dectl.yaml", settings("finance", adopt=handed))
        world.commit("Rename again, adopt, hand over and retire")

        ours = ["pipeline/invoices", "function/reader", "trigger/upload"]
        ours += ["pipeline/legacy", "function/reporter", "trigger/new-report"]
        for environment, prefix in PREFIXES.items():
            assert owners(world, "prod") == prod_at_first
            for folder in ("media", "finance"):
                ci(world, folder, environment)
            expected = dict.fromkeys(ours, "media") | dict.fromkeys(handed, "finance")
            assert owners(world, environment) == expected
            for name in ("invoices", "legacy", "billing"):
                assert world.simulator.running(prefix + name) == {"work": "acme/work:1"}

        assert [world.ui.read(address)["guid"] for address in kept] == guids
        for folder in ("media", "finance"):
            plan = world.plan(f"-C {folder} --env=prod").json
            assert (plan["changes"], plan["diagnostics"]) == ([], [])
