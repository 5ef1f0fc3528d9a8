"""Results and alarms out, and plant signals in. A kind's module, and its library, load only when a site uses it."""

KINDS = {
    "webhook": "roundsman.outputs.webhook:Webhook",
    "notify": "roundsman.outputs.notify.output:Notifier",
    "mqtt": "roundsman.outputs.mqtt.output:Publisher",
    "modbus": "roundsman.outputs.modbus.server:ModbusServer",
    "opcua": "roundsman.outputs.opcua.server:OpcUaServer",
}
SOURCES = {  # of signals, by the scheme of their address
    "mqtt": "roundsman.outputs.mqtt.source:Subscriber",
    "mqtts": "roundsman.outputs.mqtt.source:Subscriber",
    "modbus": "roundsman.outputs.modbus.source:Poller",
}
LIBRARIES = {"notify": "apprise", "mqtt": "aiomqtt", "modbus": "pymodbus", "opcua": "asyncua"}  # of the plant extra
