add_executable(unwind_timer EXCLUDE_FROM_ALL unwind_timer.cpp)
target_include_directories(unwind_timer PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(unwind_timer PRIVATE sprof_unwind sprof_tracer)
