package drive

// Ended reports whether Wait would return at once.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Kill sends SIGKILL, and reports whether that is what ended the process.
func (p *Process) Kill() bool {
	return p.command.Process.Kill() == nil && p.Wait() == -1
}
