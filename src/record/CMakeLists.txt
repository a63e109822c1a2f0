sprof_room(record USES base arch symbols histogram profile unwind tracer probes)
