"""Serving a PLC over Modbus TCP, and taking signals from one."""
