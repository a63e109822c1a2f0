sprof_room(histogram USES base)
