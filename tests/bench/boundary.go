// Prints the ns that pprof.Do takes with one prebuilt label.
package main

import (
	"context"
	"fmt"
	"runtime/pprof"
	"time"
)

func main() {
	const passes = 500000
	labels := pprof.Labels("op", "name")
	start := time.Now()

	for i := 0; i < passes; i++ {
		pprof.Do(context.Background(), labels, func(context.Context) {})
	}
	fmt.Println(float64(time.Since(start).Nanoseconds()) / passes)
}
