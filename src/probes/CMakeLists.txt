sprof_component(probes USES base arch os symbols tracer languages)
