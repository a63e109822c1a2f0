// Spends its time in a call that is inlined.
package main

var sink uint32

func mix(value uint32) uint32 {
	return (value*value + 12345) % (sink | 7) // In mix.
}

//go:noinline
func work() {
	for turn := uint32(0); turn < 30000000; turn++ {
		sink = mix(turn) // The call of mix.
	}
}

func main() {
	work()
}
