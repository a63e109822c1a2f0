sprof_component(record USES base arch os symbols histogram profile unwind tracer sampling runtimes)
