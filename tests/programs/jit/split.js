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

// Calls it for a while in many short turns, and then in long ones, so that every tier compiles it.
function measure(work, seconds) {
  const start = process.cpuUsage();
  let used = 0;
  for (let turn = 0; turn < 50; turn++) work(1000);
  while (used < seconds) {
    for (let turn = 0; turn < 5; turn++) work(1000000);
    const { user, system } = process.cpuUsage(start);
    used = (user + system) / 1e6;
  }
  console.log(used, work.name);
}

measure(hot, 0.3);
measure(warm, 0.1);
