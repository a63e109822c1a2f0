sprof_room(report USES base histogram profile)
