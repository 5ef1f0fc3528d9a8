"""Reporting to an MQTT broker, and taking signals from one."""
