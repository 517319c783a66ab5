"""A million memberships. It takes over ten minutes, so it runs only when it is named."""

from benchmarks import imports


def measure(servers):
    imports.import_platform(servers, agencies=3000)
    return {}
