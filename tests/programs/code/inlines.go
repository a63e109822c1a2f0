// Spends its time in a call that is inlined.
package main

var sink uint32

// A sample lands after a slow instruction, so the last division's go to the caller.
func mix(value uint32) uint32 {
	divisor := sink | 7
	return ^(^(^(^value % divisor) % divisor) % divisor) % divisor // In mix.
}

//go:noinline
func work() {
	for turn := uint32(0); turn < 10000000; turn++ {
		sink = mix(turn) // The call of mix.
	}
}

func main() {
	work()
}
