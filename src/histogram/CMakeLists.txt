sprof_component(histogram USES base)
