FROM python:3.11-slim
COPY app.py /app/
VOLUME /data
EXPOSE 8000
CMD ["python3", "/app/app.py"]
