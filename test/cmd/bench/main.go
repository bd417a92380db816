// Command bench times Keelson and kubeadm on the same lab hosts, in turns. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// turnLimit is generous, because the machine may be shared.
const turnLimit = 15 * time.Minute

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	chosen, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, pflag.ErrHelp) {
		return
	}
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	// The lab has no way out, so modules must be fetched before it is entered.
	if _, err := drive.Program(); err != nil {
		log.Fatal(err)
	}
	os.Exit(lab.Main(func() int { return run(chosen) }))
}

func run(chosen options) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	measured := results{}
	err := drive.Run(ctx, log.Default(), func(t drive.T) {
		hosts := drive.New(t, chosen.machines()...)
		hosts.Must(os.MkdirAll(chosen.logs, 0o755))
		for round := 1; round <= chosen.runs; round++ {
			began := time.Now()
			for _, next := range chosen.turns(round) {
				attempt := 0
				kept, err := undisturbed(next.works, func(works []work) (map[work]sample, error) {
					attempt++
					return take(hosts, chosen, turn{next.tool, works},
						fmt.Sprintf("%d-%s-%s-%d.log", round, next.tool, next.works[0], attempt))
				})
				hosts.Must(err)
				measured.add(next.tool, kept)
			}
			log.Printf("round %d of %d took %s", round, chosen.runs, time.Since(began).Round(time.Second))
		}
	})
	// What was measured before a failure is still worth having.
	if err = errors.Join(err, measured.write(os.Stdout)); err != nil {
		log.Print(err)
		return 1
	}
	return 0
}

// take gives the hosts blank disks, and plays one turn on them.
func take(hosts *drive.Cluster, chosen options, next turn, logName string) (map[work]sample, error) {
	file, err := os.Create(filepath.Join(chosen.logs, logName))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var output io.Writer = file
	if chosen.verbose {
		output = io.MultiWriter(file, os.Stderr)
	}
	ctx, cancel := context.WithTimeout(hosts.Context(), turnLimit)
	defer cancel()
	var samples map[work]sample
	err = drive.Run(ctx, log.New(output, "", log.Ltime|log.Lmicroseconds), func(t drive.T) {
		borrowed := *hosts
		borrowed.T = t
		c := borrowed.Sibling("lab")
		c.Each((*lab.Host).Reinstall, chosen.machines()...)
		c.Each((*lab.Host).Trust, chosen.machines()...)
		samples = play(c, next, chosen.keelsonFlags)
	})
	if err != nil {
		return nil, fmt.Errorf("%s failed; its log is %s: %w", next.tool, file.Name(), err)
	}
	for _, w := range next.works {
		log.Printf("%s, %s: %s; see %s", next.tool, w, samples[w], file.Name())
	}
	return samples, nil
}
