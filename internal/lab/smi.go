package lab

import (
	"cmp"
	"fmt"
	"io"
	"strings"
)

const nvlinksPerGPU = 18

// smi answers the query for each GPU's fabric, and `nvlink -s`.
func (p process) smi(args []string, stdout io.Writer) (status int) {
	fault, asked := p.fault.IMEX, strings.Join(args, " ")
	if fault.OddSMI {
		fmt.Fprintln(stdout, "Unable to determine the device handle for GPU0: Unknown Error")
		return 0
	}
	for gpu := range p.gpus {
		uuid := fmt.Sprintf("GPU-%s%d", p.tray.UUID[:len(p.tray.UUID)-1], gpu)
		switch asked {
		case "--query-gpu=uuid,driver_version,fabric.state,fabric.status,fabric.clusterUuid,fabric.cliqueId --format=csv,noheader":
			rest := "Success, " + strings.Replace(p.clique, ".", ", ", 1)
			if fault.Fabric != "" {
				rest = "N/A, N/A, N/A"
			}
			fmt.Fprintf(stdout, "%s, %s, %s, %s\n", uuid, p.gpuDriver, cmp.Or(fault.Fabric, "Completed"), rest)
		case "nvlink -s":
			fmt.Fprintf(stdout, "GPU %d: NVIDIA GB200 (UUID: %s)\n", gpu, uuid)
			for link := range nvlinksPerGPU {
				speed := "53.125 GB/s"
				if link < fault.NVLinksDown {
					speed = "<inactive>"
				}
				fmt.Fprintf(stdout, "\t Link %d: %s\n", link, speed)
			}
		default:
			fmt.Fprintln(stdout, "Invalid combination of input arguments.")
			return 2
		}
		fault = IMEXFault{} // The other GPUs are well.
	}
	return 0
}
