//go:build !race

package drive

const programName, buildFlags, cgoEnabled = "keelson", "-buildvcs=false", "0"
