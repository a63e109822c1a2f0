// Writes a CPU profile with many hot functions, and a heap profile.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"sort"
	"time"
)

var kept [][]byte

func work(round int) {
	words := map[string]int{}
	for i := 0; i < 2000; i++ {
		words[fmt.Sprint(i*round)] = i
	}
	text, _ := json.Marshal(words)
	sha256.Sum256(text)
	sort.Slice(text, func(a, b int) bool { return text[a] < text[b] })
	kept = append(kept, make([]byte, 1<<16))
}

func main() {
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	for start, round := time.Now(), 1; time.Since(start) < time.Second || round < 200; round++ {
		work(round)
	}
	pprof.StopCPUProfile()
	heap, _ := os.Create("heap.pprof")
	runtime.GC()
	pprof.WriteHeapProfile(heap)
}
