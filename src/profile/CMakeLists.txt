sprof_component(profile USES base histogram)
