"""Reading `/metrics`."""

from prometheus_client.parser import text_string_to_metric_families


def scrape(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
