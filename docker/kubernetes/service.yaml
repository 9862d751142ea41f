apiVersion: v1
kind: Service
metadata:
  name: firstsight
spec:
  selector:
    app: firstsight
  ports:
    - name: http
      port: 80
      targetPort: http
