"""The deployment files are valid, private, and agree with the package."""

import json
import os
import pkgutil
import re
import shlex
import subprocess
import sys
from importlib import resources
from pathlib import Path

import jsonschema
import pytest
import typer
import yaml

from morf_dist.cli.main import app
from morf_dist.cli.submit import job_settings

DEPLOY = Path(__file__).parents[2] / "deploy"
SHELLCHECK = Path(sys.executable).with_name("shellcheck")
CLUSTER_KEYS = {"rayjob": "rayClusterSpec", "rayservice": "rayClusterConfig"}


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def strict(schema):
    """Kubernetes drops or refuses unknown fields, where JSON Schema would let a typo pass."""
    if "properties" in schema:
        properties = {name: strict(each) for name, each in schema["properties"].items()}
        return {**schema, "properties": properties, "additionalProperties": False}
    return {**schema, "items": strict(schema["items"])} if "items" in schema else schema


@pytest.mark.parametrize("kind", CLUSTER_KEYS)
def test_kuberay_files_match_their_schemas(kind):
    if not os.environ.get("MORF_SCHEMAS"):
        pytest.skip("MORF_SCHEMAS is not set")
    text = Path(os.environ["MORF_SCHEMAS"], f"ray.io_{kind}s.yaml").read_text()
    definition = yaml.load(text, yaml.CSafeLoader)["spec"]
    manifest = load(f"kuberay/{kind}.yaml")
    versions = {f"{definition['group']}/{each['name']}": each for each in definition["versions"]}
    schema = strict(versions[manifest["apiVersion"]]["schema"]["openAPIV3Schema"])
    validator = jsonschema.Draft4Validator(schema)

    assert manifest["kind"] == definition["names"]["kind"]
    validator.validate(manifest)
    manifest["spec"][CLUSTER_KEYS[kind]]["headGroupSpec"]["replica"] = 1
    assert not validator.is_valid(manifest)


@pytest.mark.parametrize("kind", CLUSTER_KEYS)
def test_kuberay_clusters_need_a_token_and_name_the_images_ray(kind):
    cluster = load(f"kuberay/{kind}.yaml")["spec"][CLUSTER_KEYS[kind]]
    assert cluster["authOptions"]["mode"] == "token"
    assert f"ARG RAY_VERSION={cluster['rayVersion']}\n" in (DEPLOY / "Dockerfile").read_text()


def test_the_jobs_command_parses_and_keeps_its_rejects():
    words = shlex.split(load("kuberay/rayjob.yaml")["spec"]["entrypoint"])
    assert words[:3] == ["python", "-m", "morf_dist.cli.job"]
    assert job_settings(typer.main.get_command(app), words[3:])["rejects"].startswith("s3://")


def test_the_services_config_is_valid_and_its_builder_exists():
    from ray.serve.schema import ServeDeploySchema

    config = yaml.safe_load(load("kuberay/rayservice.yaml")["spec"]["serveConfigV2"])
    applications = ServeDeploySchema.model_validate(config).applications
    assert all(callable(pkgutil.resolve_name(each.import_path)) for each in applications)


def test_the_service_asks_for_a_proxy_on_each_of_its_nodes():
    spec = load("kuberay/rayservice.yaml")["spec"]
    _, proxies = yaml.safe_load(spec["serveConfigV2"])["applications"]
    workers = sum(group["replicas"] for group in spec["rayClusterConfig"]["workerGroupSpecs"])
    assert proxies["args"] == {"nodes": 1 + workers}


def test_the_vm_config_matches_rays_schema_and_needs_a_token():
    schema = json.loads((resources.files("ray") / "autoscaler/ray-schema.json").read_text())
    config = load("aws.yaml")
    assert config["auth_mode"] == "token"
    if "auth_mode" not in schema["properties"]:
        pytest.skip("this Ray's launcher hands out no token, and refuses the file")
    jsonschema.validate(config, schema)


def test_the_vms_name_their_system_and_can_pull_the_image():
    config = load("aws.yaml")
    assert all(each["node_config"]["ImageId"] for each in config["available_node_types"].values())
    assert f".dkr.ecr.{config['provider']['region']}." in config["docker"]["image"]
    script = "\n".join(config["initialization_commands"])
    assert "docker.io" in script and '"credsStore": "ecr-login"' in script
    subprocess.run([SHELLCHECK, "--shell=bash", "-"], input=script, text=True, check=True)


def test_the_launcher_mounts_the_token_in_the_home_of_the_images_user():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    [user] = re.findall(r"useradd --create-home .* (\w+)$", dockerfile, re.MULTILINE)
    assert f"\nENV HOME=/home/{user}\n" in dockerfile


def test_shell_passes_shellcheck():
    subprocess.run([SHELLCHECK, DEPLOY / "slurm.sh"], check=True)
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    steps = "\n".join(re.findall(r"^RUN (.*)", dockerfile, re.MULTILINE))
    assert "pip install" in steps
    subprocess.run([SHELLCHECK, "--shell=sh", "-"], input=steps, text=True, check=True)
