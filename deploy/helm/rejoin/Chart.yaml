apiVersion: v2
name: rejoin
description: Certifies that a rebooted node rejoins its NVIDIA compute domain unaided (SDN20-02)
type: application
version: 0.1.0
appVersion: 0.1.0
