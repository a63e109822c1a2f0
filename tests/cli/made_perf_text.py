"""`perf script` text in layouts that need other hardware, another perf or more rights to record."""

LAYOUTS = {
    "old": """\
Web Content 2 4211 [002] 6544038.708352: cpu-clock:
\tffffffff8104f45a clear_page ([kernel.kallsyms])
\t    7f3a1c0021b0 Lapp/Main;::loop (/tmp/perf-4200.map)
\t    7f3a2b11c0aa [unknown] (/opt/my libs/libvm.so (deleted))
\t          400b12 run(int, void (*)(int)) const (/opt/app)
\tffffffffffffffff [unknown] ([unknown])

""",
    "hybrid": """\
# cmdline : /usr/bin/perf record ./app
             app     700   100.000100:       1000 cpu_atom/cycles/P:  \
    55d0c0001130 f+0x10 (/opt/app+0x1130)
             app     700   100.000200:       3000 cpu_core/cycles/P:  \
    55d0c0001230 g+0x10 (/opt/app+0x1230)
             app     700   100.000300:         50 cpu_core/instructions/u:  \
    55d0c0001230 g+0x10 (/opt/app+0x1230)
""",
    "tracepoint": """\
postgres: io  31/32 [001]  9.000000001: sched:sched_switch: prev_comm=a prev_pid=32 ==> next_prio=1
\tffffffffc0a01000 ext4_sync+0x1 (/lib/modules/6.1/ext4.ko.xz)
\t            1010 flush+0x4 (/opt/db)

postgres: io  31/32 [001]  9.000000002: PERF_RECORD_LOST lost 17
Warning:
Processed 2 events and lost 1 chunks!
""",
    "inlined": """\
app 7 1.000000:    1000000 task-clock:u:
\t            1247 inner+0x17
  util.h:3 (inlined)
\t            1247 outer+0x17 (/opt/app)
  app.c:20
\t           27304 start+0x84 (inlined)
\t            1130 _start+0x20 (/opt/app)
  ??:0

""",
    "data address": """\
             app     7  1.000000:          1 page-faults:     7f0000001000 [unknown] (//anon) \
    55d0c0001130 touch+0x10 (/opt/app)
""",
}
