apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: firstsight
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: firstsight
  minReplicas: 2
  # A replica holds up to 12 connections, and PostgreSQL allows 100 by default.
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: firstsight
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: firstsight
