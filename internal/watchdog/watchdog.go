// Package watchdog ends what Keelson has started, also when Keelson is killed and
// can do nothing itself. The watchdogs are shell processes, one beside each
// script on a host and each local hook. They must end no process of anyone else's.
package watchdog

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"math"
	"time"
)

var (
	//go:embed processes.sh
	processesScript string
	//go:embed remote.sh
	remoteScript string
	//go:embed local.sh
	localScript string
)

// variable marks the processes of one run, so that those that leave their group and their parent are found too.
const variable = "keelson_run"

// Remote gives the text that goes before and after a script, so that it ends, with all that it has started, once its
// standard error has been closed for the time of grace. The watchdog writes NUL bytes there. What a script that
// succeeds leaves running is left alone.
//
// The script may call end_processes of processes.sh, with $keelson_run as the token.
func Remote(grace time.Duration) (before, after string) {
	token := rand.Text()
	before = fmt.Sprintf("%s%sstart_watchdog %s %d\n(\nexport %s=%s\n",
		processesScript, remoteScript, token, seconds(grace), variable, token)
	return before, "\n)\nstop_watchdog $?"
}

func seconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
