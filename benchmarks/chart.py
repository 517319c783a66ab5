"""The targets, and a chart of how far each ratio is from its own."""

import math

TARGETS = {
    "check_vs_keycloak": ("≥", 2),
    "crowd_check_vs_keycloak": ("≥", 3),
    "busy_check_vs_keycloak": ("≥", 1.5),
    "transition_vs_keycloak": ("≤", 3.5),
    "whole_transition_vs_keycloak": ("≤", 1),
    "slowest_read_vs_roster": ("≤", 3),
    "roster_vs_api": ("≤", 2),
    "consumer_scaling": ("≥", 2.5),
    "scale_10x": ("≤", 1.2),
    "relay_vs_debezium": ("≥", 1.2),
    "relay_vs_floor": ("≥", 0.8),
    "relay_vs_jaiminho": ("≥", 100),
    "consumer_vs_naive": ("≥", 30),
    "latency_vs_debezium": ("≤", 1),
    "bystander_under_attack": ("≤", 1),
}
_AXIS, _PER_DOUBLING, _ROW = 430, 90, 32


def draw(ratios):
    height = _ROW * (len(TARGETS) + 2)
    shapes = [f'<rect width="720" height="{height}" fill="#fff"/>']
    for number, (key, (sign, target)) in enumerate(TARGETS.items(), 1):
        ratio, y = ratios[key] and ratios[key].median, _ROW * number
        figure = "not run" if ratio is None else f"{ratio:.3g}"
        shapes.append(f'<text x="12" y="{y + 5}">{key}: {figure} (target {sign} {target})</text>')
        if ratio is not None:
            margin = _PER_DOUBLING * math.log2(ratio / target if sign == "≥" else target / ratio)
            shapes.append(
                f'<rect x="{_AXIS + min(margin, 0):.0f}" y="{y - 10}" width="{abs(margin):.0f}"'
                f' height="20" fill="{"#16a34a" if margin >= 0 else "#dc2626"}"/>'
            )
    for doublings, label in enumerate(["2× worse", "target", "2× better", "4× better"], -1):
        x = _AXIS + doublings * _PER_DOUBLING
        shapes.append(f'<path d="M{x} 12V{height - 44}" stroke="#9ca3af"/>')
        shapes.append(f'<text x="{x}" y="{height - 24}" text-anchor="middle">{label}</text>')
    frame = f'viewBox="0 0 720 {height}" font-family="sans-serif" font-size="14"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
