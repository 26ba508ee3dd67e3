package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rejoin/rejoin/internal/lab"
	"github.com/rejoin/rejoin/internal/lab/child"
	"github.com/rejoin/rejoin/internal/lab/controlplane"
)

// usage is what one command took, from its start to its exit.
type usage struct {
	began, ended time.Time
	cpu          time.Duration
	peakRSS      int64 // bytes
	stdout       []byte
}

func (u usage) wall() time.Duration { return u.ended.Sub(u.began) }

func (u usage) String() string {
	return fmt.Sprintf("%s, %s of CPU, %s", seconds(u.wall()), seconds(u.cpu), megabytes(u.peakRSS))
}

// configure writes rejoin's files into dir, with the product's own timeouts.
func configure(dir string, config lab.Config, access controlplane.Access) error {
	clear(config.Timeouts)
	config.SlowAfter = 15 * time.Minute
	return errors.Join(config.Write(dir), access.WriteKubeconfig(filepath.Join(dir, lab.KubeconfigFile)))
}

// command is the binary, on the files in dir.
func (s *suite) command(dir string, args ...string) *exec.Cmd {
	return exec.Command(s.binary, append(args, "--config", filepath.Join(dir, lab.ConfigFile), "-o", "json")...)
}

func (s *suite) rejoin(ctx context.Context, dir string, args ...string) (usage, error) {
	return measure(ctx, dir, s.command(dir, args...), nil)
}

// starve lets a process run for 25 ms of every 100, as the kernel does under a
// container's CPU limit. With GOMAXPROCS=1 that is a quarter of a core.
func starve(p *child.Process) {
	const period, quota = 100 * time.Millisecond, 25 * time.Millisecond
	for periods := time.Tick(period); ; {
		time.Sleep(quota)
		p.Signal(syscall.SIGSTOP)
		select {
		case <-p.Done():
			return
		case <-periods:
			p.Signal(syscall.SIGCONT)
		}
	}
}

// measure runs a command, with hamper beside it unless that is nil. Any exit code but 0 is an error.
func measure(ctx context.Context, dir string, cmd *exec.Cmd, hamper func(*child.Process)) (u usage, err error) {
	log, err := os.Create(filepath.Join(dir, "stderr"))
	if err != nil {
		return u, err
	}
	defer log.Close()
	var stdout bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, log
	u.began = time.Now()
	process, err := child.Start(cmd)
	if err != nil {
		return u, err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	if hamper != nil {
		go hamper(process)
	}
	u.peakRSS = peakRSS(cmd.Process.Pid, process.Done())
	u.ended, u.cpu, u.stdout = time.Now(), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), stdout.Bytes()
	if code := process.ExitCode(); code != 0 {
		err = fmt.Errorf("%s %s exited with code %d: see stdout and stderr in %s", filepath.Base(cmd.Path), cmd.Args[1], code, dir)
	} else if u.peakRSS == 0 {
		err = errors.New("no memory figure could be read from /proc: the benchmark needs Linux")
	}
	return u, errors.Join(err, os.WriteFile(filepath.Join(dir, "stdout"), u.stdout, 0o644))
}

// peakRSS follows the kernel's high-water mark until the process is gone. The
// figure that wait4 gives would not do: it starts from the parent's, and the
// parent holds a lab.
func peakRSS(pid int, exited <-chan struct{}) (peak int64) {
	for pause := time.Tick(10 * time.Millisecond); ; {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
		var kibibytes int64
		if _, err := fmt.Sscan(string(rest), &kibibytes); err == nil {
			peak = max(peak, kibibytes<<10)
		}
		select {
		case <-exited:
			return peak
		case <-pause:
		}
	}
}

// busy is the CPU time that the whole machine has spent since it started.
func busy() time.Duration {
	const clockTick = 10 * time.Millisecond
	stat, _ := os.ReadFile("/proc/stat")
	var user, nice, system, idle, waiting, irq, softIRQ int64
	_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &waiting, &irq, &softIRQ)
	return time.Duration(user+nice+system+irq+softIRQ) * clockTick
}
