"""A DataEngine cluster of its own that speaks the wire API and shares no code with the client."""

from dectl.simulator.app import Request, Simulator
from dectl.simulator.errors import SimulatorError
from dectl.simulator.server import serve
from dectl.simulator.settings import Credentials, Settings, Switch

__all__ = ["Credentials", "Request", "Settings", "Simulator", "SimulatorError", "Switch", "serve"]
