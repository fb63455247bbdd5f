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
    assert f'"ray=={cluster["rayVersion"]}"' in (DEPLOY / "Dockerfile").read_text()


def test_the_jobs_command_parses_and_keeps_its_rejects():
    words = shlex.split(load("kuberay/rayjob.yaml")["spec"]["entrypoint"])
    assert words[:3] == ["python", "-m", "morf_dist.cli.job"]
    assert job_settings(typer.main.get_command(app), words[3:])["rejects"].startswith("s3://")


def test_the_services_config_is_valid_and_its_builder_exists():
    from ray.serve.schema import ServeDeploySchema

    config = yaml.safe_load(load("kuberay/rayservice.yaml")["spec"]["serveConfigV2"])
    (application,) = ServeDeploySchema.model_validate(config).applications
    assert callable(pkgutil.resolve_name(application.import_path))


def test_the_vm_config_matches_rays_schema_and_needs_a_token():
    schema = json.loads((resources.files("ray") / "autoscaler/ray-schema.json").read_text())
    config = load("aws.yaml")
    jsonschema.validate(config, schema)
    assert config["auth_mode"] == "token"


def test_shell_passes_shellcheck():
    shellcheck = Path(sys.executable).with_name("shellcheck")
    subprocess.run([shellcheck, DEPLOY / "slurm.sh"], check=True)
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    steps = "\n".join(re.findall(r"^RUN (.*)", dockerfile, re.MULTILINE))
    assert "pip install" in steps
    subprocess.run([shellcheck, "--shell=sh", "-"], input=steps, text=True, check=True)
