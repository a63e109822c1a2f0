sprof_room(tracer USES base arch)
