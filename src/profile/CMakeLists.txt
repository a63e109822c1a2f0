sprof_room(profile USES base histogram)
