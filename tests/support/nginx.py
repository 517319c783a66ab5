import os
import shutil

from tests.support import servers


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
