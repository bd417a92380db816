//go:build race

package drive

const programName, buildFlags, cgoEnabled = "keelson-race", "-buildvcs=false -race", "1"
