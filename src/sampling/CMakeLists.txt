sprof_component(sampling USES base arch os tracer)
