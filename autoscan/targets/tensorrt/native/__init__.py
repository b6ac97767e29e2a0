"""What only ctypes can do: finding NVIDIA's libraries, conclusion in for them, and hooking the driver."""
