// Prints the CPU time of each function, as "SECONDS NAME".
function hot(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (x * 31 + i) % 1000003;
  return x;
}

function warm(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (x * 37 + i) % 1000003;
  return x;
}

// As log_if_paused in spin.h does.
function logPauses(turns) {
  const usual = Math.min(...turns);
  for (const turn of turns.filter((each) => each > 2.5 * usual && process.env.SPROF_TEST_PAUSES)) {
    require("fs").appendFileSync(process.env.SPROF_TEST_PAUSES, `${turn - usual}\n`);
  }
}

// Calls it for a while in many short turns, and then in long ones, so that every tier compiles it.
function measure(work, seconds) {
  const start = process.cpuUsage();
  let used = 0;
  const turns = [];
  for (let turn = 0; turn < 50; turn++) work(1000);
  while (used < seconds) {
    for (let turn = 0; turn < 5; turn++) work(1000000);
    const { user, system } = process.cpuUsage(start);
    turns.push((user + system) / 1e6 - used);
    used += turns.at(-1);
  }
  logPauses(turns.slice(1));  // The first waits for the compiler.
  console.log(used, work.name);
}

// Sampling may stand still while sprof reads the symbols of a program as large as Node.
for (const start = process.cpuUsage(); process.cpuUsage(start).user < 250000; ) {
  JSON.stringify(process.versions);
}
measure(hot, 0.3);
measure(warm, 0.1);
