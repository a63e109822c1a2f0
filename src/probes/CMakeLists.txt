sprof_room(probes USES base arch symbols tracer)
