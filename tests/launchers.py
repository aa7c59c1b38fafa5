"""Writes an operator's file of launchers."""

import json


def value(setting):
    if isinstance(setting, dict):
        return "{" + ", ".join(f"{key} = {value(inner)}" for key, inner in setting.items()) + "}"
    return json.dumps(setting)


def write_launchers(folder, default=None, **launchers):
    lines = [f"default = {value(default)}"] if default else []
    for name, keys in launchers.items():
        lines += [f"[launchers.{name}]", *(f"{key} = {value(setting)}" for key, setting in keys.items())]
    path = folder / "launchers.toml"
    path.write_text("\n".join(lines))
    return path
