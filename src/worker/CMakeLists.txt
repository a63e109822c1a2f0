sprof_component(worker USES record coverage formats report LIBRARIES Threads::Threads)
