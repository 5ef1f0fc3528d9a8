"""Serving SCADA systems over OPC UA."""
