"""The small helper networks, which run without torch."""
