import os
import re
import shutil
from contextlib import suppress

import urllib3

from pin_identity.local import programs
from tests.support import servers
from tests.support.processes import ROOT
from tests.support.waiting import until


def start_nginx(processes, folder, site):
    """`site` is what goes into the `http` block."""
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        servers.unavailable("nginx is not installed.")
    temporary = "".join(
        f"{kind}_temp_path {folder}/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log {folder}/access.log; {temporary}\n{site} }}"
    )
    return processes.start("-c", folder / "nginx.conf", "-e", "stderr", program=[nginx])


def start_sample(name, processes, folder, pin, service):
    """Runs that proxy with its file from `deploy/`, and returns its address."""
    proxy = f"127.0.0.1:{programs.free_port()}"
    file = {"nginx": "nginx.conf", "caddy": "Caddyfile", "traefik": "traefik.yml"}[name]
    text = at_addresses((ROOT / "deploy" / file).read_text(), pin, proxy, service)
    if name == "nginx":
        start_nginx(processes, folder, text)
    elif name == "caddy":
        (folder / file).write_text(text)
        arguments = ["run", "--config", folder / file]
        processes.start(
            *arguments,
            program=[_installed("caddy 2.11.*")],
            XDG_DATA_HOME=folder,
            XDG_CONFIG_HOME=folder,
        )
    else:
        (folder / file).write_text(text)
        arguments = [
            f"--entrypoints.web.address={proxy}",
            f"--providers.file.filename={folder / file}",
        ]
        arguments += ["--global.checknewversion=false"]
        processes.start(*arguments, program=[_installed("traefik 3.6.*")])
    until(lambda: _refuses(proxy))
    return proxy


def at_addresses(text, pin, proxy, service):
    for port, address in {8000: pin, 8080: proxy, 9000: service}.items():
        text = re.sub(rf"127\.0\.0\.1:{port}\b", address, text)
    return text


def _installed(spec):
    try:
        return programs.from_conda_forge(spec) / spec.split()[0]
    except programs.StartupError as error:
        servers.unavailable(str(error))


def _refuses(proxy):
    with suppress(urllib3.exceptions.HTTPError):
        return urllib3.request("GET", f"http://{proxy}/", retries=False).status == 401
