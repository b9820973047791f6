"""Runs commands for agents, away from the host's files and secrets. See docs/security.md."""

from agents.adapters.sandbox.availability import SandboxFault, choose_backend
from agents.adapters.sandbox.command import CommandResult
from agents.adapters.sandbox.dependencies import Dependencies, load_dependencies
from agents.adapters.sandbox.installation import install_dependencies
from agents.adapters.sandbox.profile import Limits, Profile
from agents.adapters.sandbox.sandbox import Sandbox, open_sandbox

__all__ = [
    "CommandResult",
    "Dependencies",
    "Limits",
    "Profile",
    "Sandbox",
    "SandboxFault",
    "choose_backend",
    "install_dependencies",
    "load_dependencies",
    "open_sandbox",
]
