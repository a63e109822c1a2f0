sprof_component(tracer USES base arch os)
