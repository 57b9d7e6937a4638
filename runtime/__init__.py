"""The shim, the controller, switch drivers and the emulated fabric."""
