// Computes, allocates, grows stacks and reads the clock on two goroutines.
package main

import "time"

var sink []byte

//go:noinline
func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

//go:noinline
func work(done chan bool) {
	for round := 0; round < 400; round++ {
		sink = make([]byte, fibonacci(24))
		time.Now()
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go work(done)
	go work(done)
	<-done
	<-done
}
