"""The providers that `make provider pulumi-provider` has left in dist/. Run by `make test-built`."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from batchwright import __version__
from batchwright.plugins.terraform.install import install
from tests.plugins.pulumi.engine import Project, find_program
from tests.plugins.terraform.conftest import account, sandbox, served
from tests.plugins.terraform.workspace import Workspace
from tests.world import ROLE

__all__ = ["account", "sandbox", "served"]

pytestmark = pytest.mark.built

ROOT = Path(__file__).parents[2]
DIST = ROOT / "dist"
RELEASE = f"terraform-provider-batchwright_{__version__}"
STACK = (ROOT / "tests/plugins/terraform/stack.tf").read_text()
POLICY = 'resource "batchwright_scheduling_policy" "fair" { name = "fair" }\n'


@pytest.fixture
def bare(tmp_path, sandbox, served):
    """With nothing on PATH, and no variable that could lead to a Python."""
    workspace = Workspace(tmp_path / "work", sandbox, served, [DIST / "mirror"])
    kept = {name: text for name, text in workspace.environment.items() if name.startswith(("AWS_", "TF_"))}
    workspace.environment = {**kept, "CHECKPOINT_DISABLE": "1", "PATH": "", "HOME": str(tmp_path)}
    return workspace


def test_an_environment_is_replaced_under_a_job_with_nothing_on_path(bare, account, sandbox):
    account.publish_template("one")
    bare.write(STACK)
    bare.apply()
    job = account.run_job()
    bare.apply(strategy="BEST_FIT")
    new, old = account.members()
    assert (old, account.job_status(job)) == ("spot", "RUNNING")
    sandbox.finish_job(job)
    bare.apply()
    bare.assert_no_changes()
    assert (list(account.environments()), account.job_status(job), sandbox.casualties) == (
        [new],
        "SUCCEEDED",
        [],
    )


@pytest.mark.parametrize("plugins", ["work/terraform.d/plugins", ".terraform.d/plugins"])
def test_it_runs_from_terraform_d_with_no_cli_configuration(bare, tmp_path, plugins):
    del bare.environment["TF_CLI_CONFIG_FILE"]
    shutil.copytree(DIST / "mirror", tmp_path / plugins)
    bare.write(POLICY)
    assert bare.writes_of(bare.apply) == ["CreateSchedulingPolicy"]
    bare.assert_no_changes()


def test_it_takes_over_from_the_launcher_once_the_lock_file_is_made_anew(bare, tmp_path):
    configuration = bare.directory / "cli.tfrc"
    built = configuration.read_text()
    configuration.write_text(built.replace(str(DIST / "mirror"), str(install(tmp_path / "launcher"))))
    bare.write(POLICY)
    bare.apply()
    configuration.write_text(built)
    shutil.rmtree(bare.directory / ".terraform/providers")
    assert "checksums" in bare.run("init", status=1)  # so the lock file does cover the code
    (bare.directory / ".terraform.lock.hcl").unlink()
    bare.run("init")
    bare.assert_no_changes()
    assert any(bare.directory.glob(".terraform/providers/**/_internal"))


class _Credentials(BaseHTTPRequestHandler):
    """Answers as a container's agent does, as SSO's portal does, and as STS does to a web identity."""

    def do_GET(self):
        agent = {
            "AccessKeyId": "given",
            "SecretAccessKey": "s",
            "Token": "t",
            "Expiration": "2099-01-01T00:00Z",
        }
        role = {"accessKeyId": "given", "secretAccessKey": "s", "sessionToken": "t", "expiration": 4 * 10**12}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({**agent, "roleCredentials": role}).encode())

    def do_POST(self):
        action = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["Action"][0]
        keys = "<AccessKeyId>given</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
        keys += "<SessionToken>t</SessionToken>"
        result = f"<Credentials>{keys}<Expiration>2099-01-01T00:00:00Z</Expiration></Credentials>"
        result += f"<Account>123456789012</Account><Arn>{ROLE}</Arn>"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            f"<{action}Response><{action}Result>{result}</{action}Result></{action}Response>".encode()
        )

    def log_message(self, *_):
        pass


@contextmanager
def credentials_server():
    with HTTPServer(("127.0.0.1", 0), _Credentials) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("source", ["keys", "process", "role", "web identity", "sso", "container"])
def test_each_source_of_credentials_works(bare, sandbox, tmp_path, source):
    (tmp_path / ".aws/sso/cache").mkdir(parents=True)
    (tmp_path / "token").write_text("token")
    session = {"accessToken": "token", "expiresAt": "2099-01-01T00:00:00Z"}
    (tmp_path / f".aws/sso/cache/{hashlib.sha1(b'work').hexdigest()}.json").write_text(json.dumps(session))
    # It must get the machine's libraries, and not the provider's.
    printed = json.dumps({"Version": 1, "AccessKeyId": "given", "SecretAccessKey": "s"})
    (tmp_path / "process").write_text(f"[ -z \"$LD_LIBRARY_PATH\" ] && echo '{printed}'\n")
    keys = "aws_access_key_id = given\naws_secret_access_key = s\n"
    profiles = {
        "keys": keys,
        "process": f"credential_process = /bin/sh {tmp_path}/process\n",
        "role": f"role_arn = {ROLE}\nsource_profile = other\n[profile other]\n{keys}",
        "web identity": f"role_arn = {ROLE}\nweb_identity_token_file = {tmp_path}/token\n",
        "sso": "sso_session = work\nsso_account_id = 123456789012\nsso_role_name = r\n"
        "[sso-session work]\nsso_region = us-east-1\nsso_start_url = https://example.test\n",
        "container": "",
    }
    (tmp_path / ".aws/config").write_text(f"[default]\n{profiles[source]}")
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "CONFIG_FILE", "PROFILE"):
        bare.environment.pop(f"AWS_{name}", None)
    with credentials_server() as url:
        variable = {"sso": "AWS_ENDPOINT_URL_SSO", "container": "AWS_CONTAINER_CREDENTIALS_FULL_URI"}
        variable["web identity"] = "AWS_ENDPOINT_URL_STS"
        bare.environment |= {variable[source]: url} if source in variable else {}
        bare.write(POLICY)
        bare.apply()
    (write,) = (call for call in sandbox.calls if call.operation == "CreateSchedulingPolicy")
    has_assumed = any(call.operation.startswith("AssumeRole") for call in sandbox.calls)
    assert has_assumed if source == "role" else write.caller == "given"


def test_a_registry_gets_what_it_wants(tmp_path):
    for file in DIST.glob(f"{RELEASE}_*.zip"):
        shutil.copy(file, tmp_path)
    home = tmp_path / "g"
    home.mkdir(0o700)
    environment = {**os.environ, "GNUPGHOME": str(home)}

    def run(*command):
        subprocess.run(command, cwd=ROOT, env=environment, check=True, capture_output=True)

    try:
        run(find_program("gpg"), "--batch", "--passphrase=", "--quick-generate-key", "release@example.test")
        run(sys.executable, "-m", "release", "publish", "--dist", tmp_path, "--key", "release@example.test")
        run("gpg", "--verify", tmp_path / f"{RELEASE}_SHA256SUMS.sig", tmp_path / f"{RELEASE}_SHA256SUMS")
    finally:
        run("gpgconf", "--kill", "gpg-agent")
    sums = dict(line.split()[::-1] for line in (tmp_path / f"{RELEASE}_SHA256SUMS").read_text().splitlines())
    (archive,), manifest = tmp_path.glob("*.zip"), tmp_path / f"{RELEASE}_manifest.json"
    assert sums == {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in (archive, manifest)}
    assert json.loads(manifest.read_text())["metadata"]["protocol_versions"] == ["6.0"]
    names = zipfile.ZipFile(archive).namelist()
    licensed = {name.split("/")[2].rpartition("-")[0] for name in names if "/licences/" in name}
    assert licensed >= {
        "batchwright",
        "python",
        "openssl",
        "botocore",
        "grpcio",
        "cryptography",
        "pyinstaller",
    }


def test_the_release_workflow_is_well_formed():
    workflows = [ROOT / ".github/workflows/release.yml", *(ROOT / "examples/github-actions").glob("*.yml")]
    linted = subprocess.run([find_program("actionlint"), *workflows], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


def test_a_typescript_program_deploys_through_the_generated_sdk_and_the_built_plugin(
    tmp_path, sandbox, served, account
):
    project = Project(tmp_path, sandbox, served, "name: project\nruntime: nodejs\n")
    programs = {str(Path(find_program(name)).parent) for name in ("pulumi", "node", "npm")}
    project.environment["PATH"] = os.pathsep.join([*programs, os.defpath])
    assert shutil.which("pulumi-resource-batchwright", path=project.environment["PATH"]) is None
    (archive,) = DIST.glob(f"pulumi-resource-batchwright-v{__version__}-*.tar.gz")
    project.run("plugin", "install", "resource", "batchwright", __version__, "--file", str(archive))
    project.configure(batchwright__region="us-east-1")

    def run(*command, **options):
        done = subprocess.run(
            command, cwd=tmp_path, env=project.environment, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    shutil.copytree(Path(__file__).with_name("typescript"), tmp_path, dirs_exist_ok=True)
    schema = project.run("package", "get-schema", f"batchwright@{__version__}")
    run(find_program("generate-node-sdk"), "sdk", input=schema)
    run("npm", "install", "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts")
    run("node", "node_modules/typescript/bin/tsc")
    shutil.copy(tmp_path / "sdk/package.json", tmp_path / "out/sdk")  # The SDK reads its version there.

    assert json.loads(run("node", "out/index.js", "busybox:1"))["revision"] == 1
    job = account.run_job()
    outputs = json.loads(run("node", "out/index.js", "busybox:2"))
    assert outputs == {"revision": 2, "environment": account.members()[0]}
    assert (list(account.revisions()), account.job_status(job)) == ([1, 2], "RUNNING")
