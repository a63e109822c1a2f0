sprof_room(formats USES base histogram profile)
