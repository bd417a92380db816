package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/state"
)

// releaseVersion is set by the linker in `make dist`.
var releaseVersion string

type build struct {
	Version     string `json:"version"`
	Go          string `json:"go"`
	Platform    string `json:"platform"`
	StateFormat int    `json:"stateFormat"`
}

func thisBuild() build {
	b := build{"unknown", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, state.FormatVersion}
	if info, known := debug.ReadBuildInfo(); known && info.Main.Version != "" {
		b.Version = info.Main.Version
	}
	b.Version = cmp.Or(releaseVersion, b.Version)
	return b
}

func (b build) String() string { return fmt.Sprintf("keelson %s, %s, %s", b.Version, b.Go, b.Platform) }

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			about := thisBuild()
			return show(a, about, func(page *page) { page.linef("%s", about) })
		},
	}
}
