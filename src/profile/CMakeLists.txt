sprof_component(profile USES base histogram languages)
